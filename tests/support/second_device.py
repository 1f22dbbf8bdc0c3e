"""A second device for machines without one: `meta` tensors whose values live in CPU memory on the side.

It refuses what CUDA refuses, a mix of devices in one operation, and so finds tensors that were left behind.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def _view(storage, like, device):
    return torch.empty(0, dtype=like.dtype, device=device).set_(
        storage, like.storage_offset(), like.shape, like.stride()
    )


class SecondDevice(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._values = WeakIdKeyDictionary()
        self.operations = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, operation.overloadpacket.__name__
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        there = [tensor for tensor in given if tensor.is_meta]
        wanted = kwargs.get("device") or (DEVICE if there and (name != "copy_" or args[0].is_meta) else CPU)
        if not there and wanted != DEVICE:
            return operation(*args, **kwargs)
        strays = [tensor for tensor in given if not tensor.is_meta and tensor.ndim]
        if name in _INDEXING and args[0].is_meta:
            strays = [tensor for tensor in strays if tensor.is_floating_point()]
        if there and strays and name != "copy_":
            raise AssertionError(f"{operation} mixes devices")
        self.operations += 1
        owners = {}

        def down(value):
            if isinstance(value, torch.Tensor) and value.is_meta:
                storage = self._values[value.untyped_storage()]
                owners[storage] = value.untyped_storage()
                return _view(storage, value, CPU)
            return CPU if isinstance(value, torch.device) else value

        def up(value):
            if not isinstance(value, torch.Tensor) or wanted != DEVICE:
                return value
            if (storage := value.untyped_storage()) not in owners:
                owners[storage] = torch.UntypedStorage(storage.nbytes(), device=DEVICE)
                self._values[owners[storage]] = storage
            return _view(owners[storage], value, DEVICE)

        result = operation(*tree_map(down, args), **tree_map(down, kwargs))
        if "out" in kwargs or (name.endswith("_") and result is not None):
            return kwargs.get("out", args[0])
        return tree_map(up, result)
