"""TFRecords both ways: TensorBoard's reader checks the framing, and the tfrecord package has the messages."""

import numpy as np
import pytest
import tfrecord
from tensorboard.compat.tensorflow_stub import errors, pywrap_tensorflow

LENGTH = 32
CLS, SEP, MASK = 101, 102, 103
INTEGERS = [
    "input_ids",
    "input_mask",
    "segment_ids",
    "masked_lm_positions",
    "masked_lm_ids",
    "next_sentence_labels",
]


def read_examples(file):
    reader = pywrap_tensorflow.PyRecordReader_New(str(file))
    while True:
        try:
            reader.GetNext()
        except errors.OutOfRangeError:
            return
        features = tfrecord.example_pb2.Example.FromString(reader.record()).features.feature
        yield {
            name: [*feature.int64_list.value, *feature.float_list.value] for name, feature in features.items()
        }


def write_examples(file, examples):
    writer = tfrecord.TFRecordWriter(str(file))
    for example in examples:
        writer.write(
            {
                name: (values, "int" if name in INTEGERS else "float")
                for name, values in example.items()
                if name != "levin_tokenizer"
            }
        )
    writer.close()


@pytest.fixture(scope="module")
def vocabulary(data):
    return data / "vocab/bert-base-uncased/vocab.txt"


@pytest.fixture(scope="module")
def ours(levin, data, vocabulary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    lines = (data / "corpus/wiki.valid.raw").read_text().split("\n")
    (folder / "text.raw").write_text("\n".join(lines[:150]))
    flags = ["--vocab", vocabulary, "--seq-length", LENGTH, "--dupe-factor", 2]
    made = levin.json("prepare", "--input", folder / "text.raw", *flags, "--output", folder / "ours.tfrecord")
    return folder / "ours.tfrecord", made["records"]


def test_another_reader_finds_berts_examples(ours):
    file, count = ours
    examples = list(read_examples(file))
    assert len(examples) == count > 100
    hidden = []
    for example in examples:
        assert sorted(example) == sorted([*INTEGERS, "masked_lm_weights", "levin_tokenizer"])
        ids, length = np.array(example["input_ids"]), sum(example["input_mask"])
        assert len(ids) == len(example["segment_ids"]) == LENGTH
        assert (ids[0], ids[length - 1]) == (CLS, SEP)
        assert not ids[length:].any()
        targets = np.array(example["masked_lm_weights"]) == 1
        assert np.array(example["masked_lm_ids"])[targets].all()
        hidden += list(ids[np.array(example["masked_lm_positions"])[targets]] == MASK)
    assert np.mean(hidden) == pytest.approx(0.8, abs=0.04)


def test_another_writers_file_trains_the_same_and_its_damage_is_named(levin, ours, vocabulary, tmp_path):
    def pretrain(file, **options):
        flags = ["--vocab", vocabulary, "--steps", 3, "--batch-size", 4, "--start-over", "--json"]
        return levin("pretrain", "--input", file, *flags, "--output", tmp_path / "run", **options)

    def weights_after(file):
        pretrain(file)
        return (tmp_path / "run/model/model.safetensors").read_bytes()

    theirs = tmp_path / "theirs.tfrecord"
    write_examples(theirs, read_examples(ours[0]))
    assert weights_after(theirs) == weights_after(ours[0])

    damaged = bytearray(theirs.read_bytes())
    damaged[16 + int.from_bytes(damaged[:8], "little") + 30] ^= 1
    theirs.write_bytes(damaged)
    message = pretrain(theirs, status=2).stderr
    assert all(part in message for part in ("theirs.tfrecord", "record 2", "checksum")), message


def test_another_tools_cased_records_are_refused_with_the_uncased_vocabulary(
    levin, data, vocabulary, ours, tmp_path
):
    cased = ["--vocab", data / "vocab/bert-base-cased/vocab.txt", "--cased"]
    text = ours[0].with_name("text.raw")
    levin("prepare", "--input", text, *cased, "--dupe-factor", 1, "--output", tmp_path / "ours.tfrecord")
    write_examples(tmp_path / "theirs.tfrecord", read_examples(tmp_path / "ours.tfrecord"))
    command = [
        "pretrain",
        "--input",
        tmp_path / "theirs.tfrecord",
        "--steps",
        1,
        "--output",
        tmp_path / "run",
    ]
    assert "[unused] tokens" in levin(*command, "--vocab", vocabulary, status=2).stderr
    levin(*command, *cased)
