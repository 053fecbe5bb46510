"""Tunes a small PyTorch network on the digits dataset, with pruning of unpromising trials."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import lehr

EPOCHS = 20
pixels, digits = load_digits(return_X_y=True)
x, y = torch.tensor(pixels / 16).float(), torch.tensor(digits)


def network(trial: lehr.Trial) -> None:
    torch.manual_seed(trial.seed)
    model, input_size = nn.Sequential(), 64
    for width in trial["widths"]:
        model.extend([nn.Linear(input_size, width), nn.ReLU()])
        input_size = width
    model.append(nn.Linear(input_size, 10))
    optimizer = torch.optim.SGD(model.parameters(), trial["learning_rate"], momentum=0.9)
    for _ in range(EPOCHS):
        for batch in torch.randperm(1400).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            # The last reported value is the result of the trial.
            trial.report((model(x[1400:]).argmax(1) == y[1400:]).float().mean(), steps=EPOCHS)


space = {
    "learning_rate": lehr.Float(1e-3, 3, log=True),
    "widths": lehr.List(lehr.Ordinal([16, 32, 64, 128]), length=(1, 3)),
}
study = lehr.tune(network, space, goal="maximize", metric="accuracy", trials=40, workers=2)
print(study.dataframe().groupby("state")["value"].describe())
