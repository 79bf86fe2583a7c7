function __levin_candidates
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l current (commandline --current-token)
    set -l candidates ($words[1] --complete $words[2..] "$current" 2>/dev/null)
    set -q candidates[1]; and printf '%s\n' $candidates
end

complete --command levin --condition '__levin_candidates >/dev/null' --no-files --arguments '(__levin_candidates)'
