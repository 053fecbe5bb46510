"""PyTorch implementations of the three networks, written from the specification in docs/models.md.

They share no code with lehr. The tests use them as a reference, and the benchmarks as a baseline.
Inputs have the shape [batch, channels, rows, columns].
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from tools.bench.paper_settings import Settings

EPSILON = 1e-8


@dataclass(frozen=True)
class TorchOptions:
    """Implementation options that affect the speed of a network but not what it computes."""

    channels_last: bool = True
    fused_optimizer: bool = True
    batched_routing: bool = True
    compiled: bool = False


def squash(capsules: Tensor) -> Tensor:
    """The capsule nonlinearity: scales each vector to a length below 1."""
    squared_norms = capsules.square().sum(-1, keepdim=True)
    return capsules * (squared_norms / ((1 + squared_norms) * torch.sqrt(squared_norms + EPSILON)))


class DynamicRouting(nn.Module):
    """Routing by agreement from 8-dimensional primary capsules to one capsule per class."""

    def __init__(
        self, primary_count: int, class_count: int, settings: Settings, options: TorchOptions
    ) -> None:
        super().__init__()
        capsule_size = settings["capsule_size"]
        self.weight = nn.Parameter(0.01 * torch.randn(primary_count, class_count, capsule_size, 8))
        self.iteration_count = settings["routing"]
        self.is_batched = options.batched_routing

    def forward(self, features: Tensor) -> Tensor:
        primary_count, class_count, capsule_size, _ = self.weight.shape
        primaries = squash(features.view(len(features), primary_count, 8)).transpose(0, 1)
        votes = torch.bmm(primaries, self.weight.view(primary_count, -1, 8).transpose(1, 2))
        votes = votes.view(primary_count, -1, class_count, capsule_size).permute(1, 2, 0, 3)
        if self.is_batched:
            votes = votes.contiguous()

        def compute_capsules(logits: Tensor, vote_tensor: Tensor) -> Tensor:
            couplings = logits.softmax(1)
            if self.is_batched:
                return squash((couplings.unsqueeze(2) @ vote_tensor).squeeze(2))
            return squash((couplings.unsqueeze(3) * vote_tensor).sum(2))

        detached_votes = votes.detach()
        logits = detached_votes.new_zeros(detached_votes.shape[:3])
        for _ in range(self.iteration_count - 1):
            capsules = compute_capsules(logits, detached_votes).unsqueeze(2)
            if self.is_batched:
                logits = logits + (capsules @ detached_votes.transpose(2, 3)).squeeze(2)
            else:
                logits = logits + (capsules * detached_votes).sum(3)
        return compute_capsules(logits, votes)


def make_convolutions(settings: Settings, channels: int, row_count: int) -> list[nn.Conv2d]:
    has_bias = not settings["batch_norm"]
    layers = []
    if settings["model"] != "wpt_cnn":
        width, stride = settings["first_kernel"], settings["first_stride"]
        filters, column_padding = settings["first_filters"], max(width - stride, 0) // 2
        layers.append(
            nn.Conv2d(
                channels,
                filters,
                (row_count, width),
                (1, stride),
                (0, column_padding),
                bias=has_bias,
            )
        )
        channels = filters
    for i, (width, filters) in enumerate(
        zip(settings["kernels"], settings["filters"], strict=True)
    ):
        height = width if settings["model"] == "wpt_cnn" else 1
        is_unpadded = settings["model"] == "wdcnn" and i == len(settings["kernels"]) - 1
        padding = (0, 0) if is_unpadded else ((height - 1) // 2, (width - 1) // 2)
        layers.append(nn.Conv2d(channels, filters, (height, width), 1, padding, bias=has_bias))
        channels = filters
    return layers


def make_mlp(layer_sizes: list[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for input_size, output_size in pairwise(layer_sizes):
        layers += [nn.Linear(input_size, output_size), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def flatten_channels_last(images: Tensor) -> Tensor:
    """Flattens in [rows, columns, channels] order, which needs no copy in channels-last format."""
    return images.permute(0, 2, 3, 1).flatten(1)


class Network(nn.Module):
    def __init__(
        self, settings: Settings, example: Tensor, class_count: int, options: TorchOptions
    ) -> None:
        super().__init__()
        self.is_capsule = settings["model"] == "capsule"
        self.reconstruction_weight = settings.get("reconstruction", 0)
        self.body = nn.Sequential()
        layers = make_convolutions(settings, example.shape[1], example.shape[2])
        activations = example[:1]
        for layer in layers:
            activations = layer(activations)
            self.body.append(layer)
            if settings["batch_norm"]:
                self.body.append(nn.BatchNorm2d(layer.out_channels))
            if not self.is_capsule:
                # Pooling before the ReLU gives the same result with fewer operations.
                pool = nn.MaxPool2d((min(2, activations.shape[2]), min(2, activations.shape[3])))
                activations = pool(activations)
                self.body.append(pool)
            if not self.is_capsule or layer is not layers[-1]:
                self.body.append(nn.ReLU())

        self.head: nn.Module
        if self.is_capsule:
            self.head = DynamicRouting(activations.numel() // 8, class_count, settings, options)
        else:
            hidden_sizes = [settings["dense"]] if settings["dense"] else []
            self.head = make_mlp([activations.numel(), *hidden_sizes, class_count])
        if self.reconstruction_weight:
            self.decoder = make_mlp(
                [class_count * settings["capsule_size"], *settings["decoder"], example[0].numel()]
            )
        if options.channels_last:
            self.body.to(memory_format=torch.channels_last)

    def to_scores(self, outputs: Tensor) -> Tensor:
        return torch.sqrt(outputs.square().sum(-1) + EPSILON) if self.is_capsule else outputs

    def compute_scores(self, inputs: Tensor) -> Tensor:
        return self.to_scores(self.head(flatten_channels_last(self.body(inputs))))

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Returns the training loss."""
        outputs = self.head(flatten_channels_last(self.body(inputs)))
        scores = self.to_scores(outputs)
        if not self.is_capsule:
            return functional.cross_entropy(scores, labels)
        one_hot_labels = functional.one_hot(labels, scores.shape[1]).to(scores.dtype)
        margins = one_hot_labels * (0.9 - scores).clamp(min=0).square()
        margins = margins + 0.5 * (1 - one_hot_labels) * (scores - 0.1).clamp(min=0).square()
        loss = margins.sum(1).mean()
        if self.reconstruction_weight:
            reconstruction = self.decoder((outputs * one_hot_labels.unsqueeze(2)).flatten(1))
            loss = loss + self.reconstruction_weight * functional.mse_loss(
                reconstruction, flatten_channels_last(inputs)
            )
        return loss


def make_optimizer(
    network: Network, settings: Settings, options: TorchOptions
) -> torch.optim.Optimizer:
    arguments: Settings = {
        "lr": settings["learning_rate"],
        "weight_decay": settings["weight_decay"],
        "fused": options.fused_optimizer,
    }
    if settings["solver"] == "sgd":
        return torch.optim.SGD(network.parameters(), momentum=settings["momentum"], **arguments)
    return torch.optim.Adam(network.parameters(), **arguments)
