"""Build a model in transformers, run it, and count its parameters and its cache."""

import copy
import importlib
import json
from collections.abc import Iterator
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoModelForCausalLM, DynamicCache, PreTrainedConfig

Json = dict[str, Any]
MAX_PARAMS = 30_000_000
STATES = ("conv1d_state", "recurrent_states")  # RecurrentGemma keeps these on its modules.


def load(keys: Json) -> PreTrainedConfig:
    keys = copy.deepcopy(keys)
    config: PreTrainedConfig = CONFIG_MAPPING[keys.pop("model_type")](**keys)
    return config


def saved(keys: Json) -> Json:
    written: Json = json.loads(load(keys).to_json_string())
    written.pop("time_step_limit", None)  # It holds an infinity, which only `from_pretrained` reads back.
    return written | {"model_type": keys["model_type"]}


def count(keys: Json) -> int:
    with torch.device("meta"):
        return instantiate(load(keys))[1]


def build(keys: Json) -> tuple[torch.nn.Module, int]:
    if count(keys) > MAX_PARAMS:
        raise ValueError("the model is too large to run")
    return instantiate(load(keys))


def instantiate(config: PreTrainedConfig) -> tuple[torch.nn.Module, int]:
    """The model and its parameters. A wrapper's decoder has no class with an output layer, so one is counted in."""
    output = 0
    if type(config) in AutoModelForCausalLM._model_mapping:
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    else:
        model = decoder_class(config)._from_config(config, dtype=torch.bfloat16)
        has_output = getattr(config, "tie_word_embeddings", False) or hasattr(model, "lm_head")
        output = 0 if has_output else config.vocab_size * config.hidden_size
    return model.eval(), output + sum(parameter.numel() for parameter in model.parameters())


def decoder_class(config: PreTrainedConfig) -> Any:
    module = importlib.import_module(type(config).__module__.replace(".configuration_", ".modeling_"))
    endings = ("ForCausalLM", "ThinkerTextModel", "TextModel", "Model")
    return next(
        found
        for ending in endings
        for name, found in vars(module).items()
        if name.endswith(ending) and "PreTrained" not in name and getattr(found, "config_class", None) is type(config)
    )


def tensors(value: object, seen: set[int]) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        if value.dim() > 0 and id(value) not in seen:
            seen.add(id(value))
            yield value
    elif isinstance(value, dict):
        yield from tensors(list(value.values()), seen)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors(item, seen)
    elif hasattr(value, "__dict__") and not isinstance(value, PreTrainedConfig | type):
        yield from tensors({name: item for name, item in vars(value).items() if name != "seqlen_offset"}, seen)


def cache_bytes(model: Any, tokens: int, sequences: int) -> int:
    ids = torch.ones(sequences, tokens, dtype=torch.long)
    with torch.no_grad():
        output = model(input_ids=ids, use_cache=True)
        kept = [output[name] for name in ("past_key_values", "cache", "cache_params", "state") if name in output]
        if not kept:  # Some models only fill a cache that they are given.
            kept = [DynamicCache(config=model.config)]
            model(input_ids=ids, use_cache=True, past_key_values=kept[0])
    kept += [getattr(module, name, None) for module in model.modules() for name in STATES]
    return sum(tensor.nbytes for tensor in tensors(kept, set()))
