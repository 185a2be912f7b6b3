"""Encode windows with a frozen pretrained transformer."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer, logging

from chartstream.core.errors import ChartstreamError
from chartstream.training.batches import Window
from chartstream.training.devices import select_device, supports_bfloat16

_WINDOWS_PER_CALL = 16
_MAX_SUBWORDS = 500
_NO_WORD = -1


class Transformer:
    """`name` is a directory or a Hugging Face model id. Pickles and remote code are never loaded."""

    def __init__(self, name: str, layers: Sequence[int]) -> None:
        logging.set_verbosity_error()  # Suppress warnings about the intentionally omitted upper layers.
        logging.disable_progress_bar()
        self._layers, self._device = layers, select_device()
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(
                name, add_prefix_space=True, trust_remote_code=False
            )
            self._model, loading_info = AutoModel.from_pretrained(
                name,
                num_hidden_layers=max(layers),
                dtype=torch.bfloat16 if supports_bfloat16(self._device) else torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        except (OSError, ValueError) as error:
            raise ChartstreamError(f"teacher.transformer {name} cannot be loaded: {error}") from None
        if any(not key.startswith("pooler") for key in loading_info["missing_keys"]):
            raise ChartstreamError(f"{name} has no weights for {max(layers)} layers. Lower teacher.layers.")
        self._model.to(self._device)

    def encode_windows(self, windows: Sequence[Window]) -> list[Tensor]:
        """Return per window a row per token: the selected layers' states, mean-pooled over subwords."""
        words = [
            [each.tokens.get_word(each.start + step) for step in range(len(each.feature_ids))]
            for each in windows
        ]
        subwords = self._tokenizer(words, is_split_into_words=True, truncation=True, max_length=_MAX_SUBWORDS)
        shortest_first = sorted(range(len(words)), key=lambda window: len(subwords["input_ids"][window]))
        states = {}
        for first in range(0, len(words), _WINDOWS_PER_CALL):
            batch = shortest_first[first : first + _WINDOWS_PER_CALL]
            for window, rows in zip(
                batch, self._encode_batch([subwords["input_ids"][each] for each in batch]), strict=True
            ):
                states[window] = _pool_subwords(rows, subwords.word_ids(window), len(words[window]))
        return [states[window] for window in range(len(words))]

    @torch.no_grad()
    def _encode_batch(self, ids: list[list[int]]) -> Tensor:
        # Pad to few distinct shapes, because the CPU backend compiles kernels per shape.
        padded = self._tokenizer.pad(
            {"input_ids": ids}, pad_to_multiple_of=8, padding_side="right", return_tensors="pt"
        )
        layers = self._model(**padded.to(self._device), output_hidden_states=True).hidden_states
        return torch.cat([layers[layer] for layer in self._layers], dim=2).cpu()


def _pool_subwords(states: Tensor, word_ids: list[int | None], word_count: int) -> Tensor:
    membership = (
        torch.tensor([_NO_WORD if word_id is None else word_id for word_id in word_ids])
        == torch.arange(word_count)[:, None]
    )
    weights = membership / membership.sum(dim=1, keepdim=True).clamp(min=1)
    return (weights @ states[: len(word_ids)].float()).bfloat16()
