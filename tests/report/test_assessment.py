"""Figures against scikit-learn and SciPy, and intervals against simulation."""

import pytest
import torch
from hedgerow.conf.schema import Spec
from hedgerow.data.records import Records
from hedgerow.models.assessment import assess, gain
from scipy import stats
from sklearn import metrics


def spec(outputs, target="class"):
    return Spec(shape=(1,), outputs=tuple("abc"[:outputs]), target=target)


def records(labels, patients=None):
    return Records(torch.zeros(len(labels), 1), labels, patients)


def sample(size, generator, classes=3):
    labels = torch.multinomial(torch.tensor([0.6, 0.3, 0.1][:classes]), size, True, generator=generator)
    return 1.5 * torch.eye(classes)[labels] + torch.randn(size, classes, generator=generator), labels


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def test_classes_agree_with_the_references(generator):
    outputs, labels = sample(300, generator)
    found, said = assess(outputs, records(labels), spec(3)), outputs.argmax(1)
    assert found.confusion == metrics.confusion_matrix(labels, said).tolist()
    assert found.balanced_accuracy.value == pytest.approx(metrics.balanced_accuracy_score(labels, said))
    assert found.auroc.value == pytest.approx(metrics.roc_auc_score(labels, outputs.softmax(1), multi_class="ovr"))
    wilson = stats.binomtest(int((said == labels).sum()), 300).proportion_ci(method="wilson")
    assert (found.accuracy.low, found.accuracy.high) == pytest.approx(tuple(wilson))


def test_labels_with_ties_agree_with_the_references(generator):
    labels = (torch.rand(200, 3, generator=generator) < 0.3).float()
    outputs = (labels + torch.randn(200, 3, generator=generator)).round()
    found = assess(outputs, records(labels), spec(3, "labels"))
    assert found.auroc.value == pytest.approx(metrics.roc_auc_score(labels, outputs))
    assert found.accuracy.value == pytest.approx(1 - metrics.hamming_loss(labels, outputs > 0))
    assert found.confusion is None


def test_regression_agrees_with_the_references(generator):
    outputs, labels = torch.randn(2, 40, 1, generator=generator)
    found, errors = assess(outputs, records(labels), spec(1, "number")), (outputs - labels).abs().flatten()
    assert found.root_mean_square_error.value == pytest.approx(metrics.root_mean_squared_error(labels, outputs))
    expected = stats.ttest_1samp(errors.double().numpy(), 0).confidence_interval()
    assert (found.mean_absolute_error.low, found.mean_absolute_error.high) == pytest.approx(tuple(expected))
    assert found.accuracy is None


def test_what_is_undefined_is_none():
    outputs, labels = torch.eye(3)[[0, 1, 1]], torch.tensor([0, 1, 1])
    found = assess(outputs, records(labels), spec(3))
    assert (found.balanced_accuracy, found.auroc, found.outputs[2].recall) == (None, None, None)
    assert found.outputs[0].auroc.low < 0.5 < found.outputs[0].auroc.value
    assert assess(outputs * torch.nan, records(labels), spec(3)).accuracy is None
    assert assess(outputs[:0], records(labels[:0]), spec(3)).accuracy is None


def test_copies_of_a_patients_record_add_no_certainty(generator):
    outputs, labels = sample(60, generator)
    once = assess(outputs, records(labels), spec(3))
    rows = torch.arange(60).repeat(10)
    copied = assess(outputs[rows], records(labels[rows], rows * 1_000_003), spec(3))
    assert dict(copied.accuracy) == pytest.approx(dict(once.accuracy))
    assert dict(copied.auroc) == pytest.approx(dict(once.auroc))


def test_intervals_cover_the_truth(generator):
    def figures(size):
        outputs, labels = sample(size, generator)
        found = assess(outputs, records(labels), spec(3))
        worse = outputs + torch.randn(size, 3, generator=generator)
        return found.accuracy, found.balanced_accuracy, found.auroc, gain(outputs, worse, records(labels), spec(3))

    trials = [figures(100) for _ in range(300)]
    for truth, estimates in zip(figures(100_000), zip(*trials, strict=True), strict=True):
        assert sum(found.low <= truth.value <= found.high for found in estimates) >= 0.92 * 300
        assert max(found.high - found.low for found in estimates) < 0.4
