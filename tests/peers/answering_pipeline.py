"""Answers JSON lines of questions with transformers' pipeline. Run it with a version that still has one."""

import json
import sys

from transformers import pipeline

answer = pipeline("question-answering", sys.argv[1])
for line in sys.stdin:
    row = json.loads(line)
    print(json.dumps(answer(question=row["question"], context=row["context"], **json.loads(sys.argv[2]))))
