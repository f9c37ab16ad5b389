"""A small open language model plays Kaboo. It needs `pip install transformers`.

python examples/language_model.py [MODEL] [GAMES]
"""

import sys

from transformers import pipeline

import cardrl

model = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"
games = int(sys.argv[2]) if sys.argv[2:] else 20
generate = pipeline("text-generation", model, dtype="float32")
generate.tokenizer.padding_side = "left"


def reply(prompts: list[str]) -> list[str]:
    # So small a model cannot reason, so its answer is begun for it. Let a larger one write more.
    begun = {"role": "assistant", "content": "Move:"}
    chats = [[{"role": "user", "content": prompt}, begun] for prompt in prompts]
    outputs = generate(chats, max_new_tokens=8, do_sample=False, batch_size=8)
    return [output[0]["generated_text"][-1]["content"] for output in outputs]


agent = cardrl.TextAgent(reply, name=model)
# One turn each, to be quick on a CPU.
result = cardrl.evaluate(
    "kaboo", agent, "random", games, illegal="substitute", rounds=1, turn_limit=1, snapping=False
)
print(result)
