"""Prices the print shop's order on stdin."""

import sys
from pathlib import Path

from openai import OpenAI

PROMPT = Path(__file__).with_name("prompt.md").read_text(encoding="utf-8")


def quote(order: str) -> str:
    reply = OpenAI().chat.completions.create(
        model="gpt-4.1-mini",
        messages=[
            {"role": "system", "content": PROMPT},
            {"role": "user", "content": order},
        ],
    )
    return reply.choices[0].message.content or ""


if __name__ == "__main__":
    print(quote(sys.stdin.read()))
