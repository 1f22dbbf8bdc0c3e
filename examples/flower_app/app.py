"""A plain Flower app, one of whose seven nodes is hostile. Two lines of `main` adopt Hedgerow."""

import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from hedgerow.strategies import Guarded, Recorded
from sklearn.datasets import load_digits
from torch import nn

NODES = 7
digits = load_digits()
INPUTS, LABELS = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
client, server = ClientApp(), ServerApp()


def network(arrays: ArrayRecord) -> nn.Module:
    model = nn.Linear(64, 10)
    model.load_state_dict(arrays.to_torch_state_dict())
    return model


@client.train()
def train(message: Message, context: Context) -> Message:
    node, model = int(context.node_config["partition-id"]), network(message.content.array_records["arrays"])
    inputs, labels = INPUTS[node :: NODES + 1], LABELS[node :: NODES + 1]
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for _ in range(20):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    state = {name: -50 * value if node == 0 else value for name, value in model.state_dict().items()}
    content = RecordDict({"arrays": ArrayRecord(state), "metrics": MetricRecord({"num-examples": len(labels)})})
    return Message(content, reply_to=message)


def accuracy(arrays: ArrayRecord) -> float:
    """On records that no node trains on."""
    predicted = network(arrays)(INPUTS[NODES :: NODES + 1]).argmax(1)
    return float((predicted == LABELS[NODES :: NODES + 1]).float().mean())


@server.main()
def main(grid: Grid, context: Context) -> None:
    strategy = Guarded(fraction_evaluate=0.0)  # It was: FedAvg(fraction_evaluate=0.0)
    strategy = Recorded(strategy, "runs/flower")  # Each round's model goes on the ledger.
    initial = ArrayRecord({"weight": torch.zeros(10, 64), "bias": torch.zeros(10)})
    result = strategy.start(grid, initial, num_rounds=3)
    print(f"Accuracy: {accuracy(result.arrays):.1%}")
