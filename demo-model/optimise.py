"""The training loop that every stage shares."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

REPORT_EVERY = 250


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Moves every singular value close to 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x = (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x.float()


class Muon:
    """Momentum with orthogonalised steps (Jordan et al., 2024). PyTorch's own takes no convolution filters."""

    def __init__(self, weights: list[Tensor]) -> None:
        self._weights = weights
        self._momenta = [torch.zeros_like(weight) for weight in weights]

    def step(self, rate: float) -> None:
        with torch.no_grad():
            for weight, momentum in zip(self._weights, self._momenta, strict=True):
                momentum.lerp_(weight.grad, 0.05)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.95).flatten(1))
                # This factor gives the step the size of Adam's, so that one rate serves both.
                weight.sub_(update.reshape(weight.shape), alpha=rate * 0.2 * max(update.shape) ** 0.5)


def _is_hidden_matrix(name: str, weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= 16 and "embeddings" not in name


def fit(
    network: nn.Module,
    loss_of_batch: Callable[[], Tensor],
    steps: int,
    peak_rate: float,
    output: Path,
    stop: int | None = None,
) -> None:
    """Trains the weights that need gradients, and saves the network as it goes.

    The rate falls to zero at `steps`, which does the work of a moving average of the weights. A stage that another
    carries on from may `stop` sooner.
    """
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    muon = Muon([weight for name, weight in trained.items() if _is_hidden_matrix(name, weight)])
    others = [weight for name, weight in trained.items() if not _is_hidden_matrix(name, weight)]
    adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)
    total = 0.0
    for step in range(1, (stop or steps) + 1):
        rate = peak_rate * min(step / 100, 1.0, (steps + 1 - step) / (0.7 * steps))
        network.zero_grad()
        loss = loss_of_batch()
        loss.backward()
        nn.utils.clip_grad_norm_(trained.values(), 1.0)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        muon.step(rate)
        total += loss.item()
        if step % REPORT_EVERY == 0:
            print(
                f"step {step}/{stop or steps}  loss {total / REPORT_EVERY:.5f}  {time.process_time():.0f} s", flush=True
            )
            total = 0.0
            torch.save(network.state_dict(), output)
    torch.save(network.state_dict(), output)
