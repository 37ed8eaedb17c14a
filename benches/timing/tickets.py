"""The scripted job. Each ticket has a topic, and is answered once the prompt has a rule for it."""

import re

TOPICS = [first + second for first in "abcd" for second in "wxyz"]
INSTRUCTIONS = "Resolve the ticket.\n" + "".join(f"Rule for {topic}.\n" for topic in TOPICS[:4])

# A command proposer, which adds a rule for the first topic in the evidence.
FIXER = r"""
topic=$(cat evidence/* | grep -ao 'stumbled on [a-z][a-z]' | head -n 1 | cut -d ' ' -f 3)
echo "Rule for $topic." >> harness/AGENTS.md
"""

TICKET = re.compile(r"Ticket (\d+) is about (\w+)")


def question(ticket: int) -> str:
    return f"Ticket {ticket} is about {TOPICS[ticket % len(TOPICS)]}"


def answer(ticket: int) -> str:
    return f"code{100_000 + 37 * ticket}x"


def reply(prompt: str) -> str:
    ticket, topic = TICKET.findall(prompt)[-1]
    return answer(int(ticket)) if f"Rule for {topic}" in prompt else f"I stumbled on {topic}"
