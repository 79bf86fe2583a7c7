"""`distill`. tests/peers/test_distillation.py checks the students."""

import itertools

import pytest

import levin

WORDS = ["card", "lost", "pin", "change", "arrive", "good", "bad", "film"]
TEXTS = [" ".join(words) for words in itertools.permutations(WORDS, 2)]


def test_a_list_of_texts_gives_a_static_model_that_answers(classifier, tmp_path):
    teacher = levin.load(classifier)
    result = levin.distill(teacher, TEXTS, output=tmp_path / "fast", student="static")
    assert [model["name"] for model in result["models"]] == ["static", "teacher"]
    assert set(result) == set(levin.Distillation.__annotations__)
    assert set(result["models"][0]) == set(levin.MeasuredModel.__annotations__)
    student = levin.load(tmp_path / "fast")
    assert student.labels == teacher.labels
    assert [answer["label"] in teacher.labels for answer in student.predict(TEXTS[:3])] == [True] * 3

    with pytest.raises(levin.InputError, match="max_loss"):
        levin.distill(teacher, TEXTS, output=tmp_path / "other", max_loss=2)
