"""Tables with several columns of prose."""

import pandas as pd
import pytest

import levin


@pytest.mark.parametrize("names", [["subject", "body"], ["subject", "body", "wish"]])
def test_each_column_of_prose_is_read_and_found_by_name(tiny, tmp_path, names):
    frame = pd.DataFrame({name: [f"{a} {b} c" for a in "defgh" for b in "ijkl"] for name in names})
    frame.loc[0, "subject"] = None
    frame["label"] = [0, 1] * 10
    levin.finetune(frame, model=tiny, output=tmp_path, steps=1)
    model = levin.load(tmp_path, batch_size=1)
    answers = model.predict(frame)
    assert len(answers) == len(frame)
    assert model.predict(frame[names[::-1]]) == answers
    assert model.predict("\n".join(frame.loc[0, names[1:]])) == answers[0]
