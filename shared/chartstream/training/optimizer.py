"""The optimizer and word dropout, shared by pretraining and training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from chartstream.ner.word_features import UNKNOWN_ROW
from chartstream.training.config import Schedule
from chartstream.training.devices import select_device
from chartstream.training.network import BatchInputs, Network

_WARM_UP_FRACTION, _FINAL_RATE_FACTOR, _AVERAGING_START = 0.04, 0.2, 0.6
_FREQUENT_WORD_DROPOUT_FACTOR = 1 / 7  # Relative to the rarest word's dropout probability.
_MAX_GRADIENT_NORM = 5.0


class AveragingOptimizer:
    """Adam with warm-up, linear decay and weight averaging over the last steps (Izmailov et al. 2018)."""

    def __init__(self, network: Network, schedule: Schedule, *extra_modules: nn.Module) -> None:
        self.device = select_device()
        self._network, self._schedule = network, schedule
        layers = nn.ModuleList([network, *extra_modules]).to(self.device)
        vectors = network.vectors.weight.requires_grad_(schedule.vector_learning_rate > 0)
        self._weights = [weight for weight in layers.parameters() if weight is not vectors]
        self._means = [weight.detach().clone() for weight in self._weights]
        self._averaged_step_count = 0
        self._rates: dict[torch.optim.Optimizer, float] = {
            torch.optim.Adam(self._weights, betas=(0.9, 0.99), fused=True): schedule.learning_rate,
            torch.optim.SparseAdam([vectors]): schedule.vector_learning_rate,
        }

    def compute_states(self, inputs: BatchInputs, extra_features: Tensor | int = 0) -> Tensor:
        """Run the network with word dropout, highest for rare words, so that it learns to use context."""
        rarity = inputs.rows / self._network.vectors.num_embeddings
        probabilities = self._schedule.word_dropout * (rarity + _FREQUENT_WORD_DROPOUT_FACTOR * (1 - rarity))
        inputs = inputs._replace(
            rows=inputs.rows.masked_fill(torch.rand_like(probabilities) < probabilities, UNKNOWN_ROW)
        )
        states: Tensor = self._network(
            BatchInputs(*(each.to(self.device) for each in inputs)), self._schedule.dropout, extra_features
        )
        return states

    def apply_gradients(self, loss: Tensor, progress: float) -> None:
        """Backpropagate `loss` and update the weights. `progress` is the completed fraction of training."""
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM, foreach=True)
        for optimizer, rate in self._rates.items():
            optimizer.param_groups[0]["lr"] = rate * min(
                progress / _WARM_UP_FRACTION, 1 - (1 - _FINAL_RATE_FACTOR) * progress
            )
            optimizer.step()
            optimizer.zero_grad()
        if progress >= _AVERAGING_START:
            self._averaged_step_count += 1
            for mean, weight in zip(self._means, self._weights, strict=True):
                mean.lerp_(weight.data, 1 / self._averaged_step_count)

    def load_averaged_weights(self) -> None:
        for mean, weight in zip(self._means, self._weights, strict=True):
            weight.data.copy_(mean)


@contextmanager
def open_optimizer(
    network: Network, schedule: Schedule, *extra_modules: nn.Module
) -> Iterator[AveragingOptimizer]:
    """Yield an optimizer, on a GPU if available. On exit the network has averaged weights, on the CPU."""
    torch.set_flush_denormal(True)
    try:
        optimizer = AveragingOptimizer(network, schedule, *extra_modules)
        yield optimizer
        optimizer.load_averaged_weights()
    finally:
        nn.ModuleList([network, *extra_modules]).cpu()
        torch.set_flush_denormal(False)
