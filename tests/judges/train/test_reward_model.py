import json
import shutil

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoModel, BertConfig, PreTrainedTokenizerFast, Qwen3Config

from sidewise.errors import InputError
from sidewise.judges.reward import RewardModel
from sidewise.judges.reward.preferences import Preference, Settings
from sidewise.judges.reward.training import BaseModel, fine_tune
from studies.models import Study
from tests.judges.helpers import add_votes, higher_quality
from tests.support.studies import import_rows, plan_rows

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "plan", "quality", "user", "assistant", *"0123456789"]
SIZE = {"vocab_size": len(WORDS), "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}


def tiny_model(folder, kind):
    """An encoder that takes two texts, or a decoder with a chat template and no padding token."""
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    if kind == "encoder":
        marks = [("[CLS]", 2), ("[SEP]", 3)]
        core.post_processor = processors.TemplateProcessing("[CLS] $A", "[CLS] $A [SEP] $B", marks)
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="[PAD]", sep_token="[SEP]")
        config = BertConfig(**SIZE, num_attention_heads=2, max_position_embeddings=48)
    else:
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="[PAD]")
        tokenizer.chat_template = "{% for m in messages %}{{ m.role }} {{ m.content }} [SEP] {% endfor %}"
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8}
        config = Qwen3Config(**SIZE, **heads, max_position_embeddings=48)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("kind", ["encoder", "decoder"])
def test_fine_tuning_learns_peoples_preference_and_is_a_reward_model(tmp_path, kind):
    preferences = [
        Preference(f"s{n}", str(n), f"plan {high}" + " plan" * 99 * (n == 0), f"plan {high - 1}", 3, 0, 0)
        for n in range(6)
        for high in (1, 2)
    ]
    settings = Settings(base_model=tiny_model(tmp_path / "base", kind), epochs=25, learning_rate=0.01)
    network, loss, report = fine_tune(preferences[:10], preferences[10:], settings, lambda *_: None)
    assert loss < 0.3 and (report["cut_off"]["candidates_cut"], report["max_length"]) == (2, 48)
    network.save(tmp_path / "trained")  # all that release 0.1.0 wrote
    low, middle, high = RewardModel(tmp_path / "trained").score("7", ["plan 0", "plan 1", "plan 2"])
    assert low < middle < high


def test_a_head_on_embeddings_beats_a_network_that_has_not_learned(sidewise, tmp_path):
    rows = [row | {"plan": row["plan"].partition(" for ")[0]} for row in plan_rows(10)]
    add_votes(import_rows(Study(name="plans"), rows), higher_quality)
    base, output = tiny_model(tmp_path / "base", "encoder"), tmp_path / "trained"
    command = ("reward", "train", "plans", "--base-model", base, "--output", output)
    report = sidewise(*command, "--epochs", 1, "--learning-rate", 1e-9)
    held_out = report["held_out"]
    assert (held_out["scenarios"], held_out["votes"], held_out["accuracy"]["value"]) == (10, 90, 1)
    assert report["chosen"].startswith("embeddings") and report["best_epoch"] == 1
    assert "The longer one wins" in (output / "README.md").read_text()
    assert json.loads((output / "evaluation.json").read_text())["base_model"] == "base"
    assert "not empty" in sidewise(*command, status=2)

    shutil.rmtree(base)
    import_rows(Study.objects.get(), [row | {"scenario": "new", "prompt": "Unseen."} for row in rows[:3]])
    judged = sidewise("reward", "judge", "plans", "--reward-model", output)
    assert (judged["judged"], judged["seen_in_training"]) == (33, 0)
    for each in Study.objects.get().judges.get().judgments:
        assert each.winner == higher_quality("", each.candidate_a, each.candidate_b)


@pytest.mark.parametrize("kind", ["encoder", "decoder"])
def test_a_score_does_not_depend_on_its_batch_and_a_long_prompt_leaves_room(tmp_path, kind):
    model = BaseModel(tiny_model(tmp_path, kind))
    assert model.score("1", ["plan 2", "", "plan " * 99])[0] == pytest.approx(
        model.score("1", ["plan 2"])[0], abs=1e-5
    )
    encoded = model.encode("1 " * 200, "plan " * 10)
    assert encoded.inputs["input_ids"].count(WORDS.index("plan")) == 10
    assert len(encoded.inputs["input_ids"]) <= 48 and encoded.cut > 160


def test_a_model_with_no_trained_head_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a reward model"):
        RewardModel(tiny_model(tmp_path, "encoder"))


def test_judgments_with_no_text_cannot_train(sidewise, tmp_path):
    import_rows(Study(name="plans"), plan_rows())
    assert "no human judgments" in sidewise("reward", "train", "plans", "--output", tmp_path / "x", status=2)
