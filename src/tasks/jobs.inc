// The list of jobs. LEVIN_JOB(NAME) stands for the function `JobKind NAME_job()`, in the job's own folder.
// The first is the default task, and a model's own job is the first that claims it.

LEVIN_JOB(classification)
LEVIN_JOB(multi_label)
LEVIN_JOB(tagging)
LEVIN_JOB(question_answering)
LEVIN_JOB(embedding)
LEVIN_JOB(fill_mask)
LEVIN_JOB(reranking)
LEVIN_JOB(zero_shot)
