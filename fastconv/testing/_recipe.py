"""Turning a draft into a call, whenever its case is needed, and drafts into those of gradients."""

import re
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastconv._core.dtypes import DType
from fastconv.testing._draw import MIX, REPEATED, VAST, Drafts, Draw, Operand
from fastconv.testing._ops import Call, Op

# Non-finite values have no gradient to check, and the others would add little for their time.
_WITHOUT_GRADIENT = re.compile(
    f"nan|inf|finite|subnormal|lopsided|_values|scales|far|huge|lowest|{VAST}"
)


@dataclass(frozen=True, eq=False)
class Recipe:
    op: Op
    operands: tuple[Any, ...]  # arrays, or an `Operand` for each
    options: dict[str, Any]
    dtype: DType
    seed: tuple[int, ...]

    def make(self) -> Call:
        draw = Draw(np.random.default_rng(self.seed), self.dtype, self.op.rank)
        arrays = [
            operand.make(draw) if isinstance(operand, Operand) else operand.copy("K")
            for operand in self.operands
        ]
        if self.op.is_gradient:
            forward = Call(self.op, (np.zeros(()), *arrays), self.options).forward
            like = self.operands[0] if isinstance(self.operands[0], Operand) else Operand(())
            values = like.values if like.values in (Draw.whole, Draw.outliers) else Draw.random
            shape = np.shape(forward.evaluate(*arrays))
            layout = like.layout if shape else np.asarray
            arrays.insert(0, Operand(shape, values, layout).make(draw))
        return Call(self.op, tuple(arrays), self.options)


def gradients(op: Op, drafts: Drafts) -> Drafts:
    """Ask for the gradient to each float argument of some forward cases."""
    names = [name for name in op.arrays[1:] if name != "indices"]
    for label, operands, options in drafts:
        options = dict(options)
        # Only the cases with indices keep their maxima from tying.
        may_tie = "max_pool" in op.family and not options.pop("return_indices", label == REPEATED)
        if may_tie or _WITHOUT_GRADIENT.search(label):
            continue
        label = label.removesuffix("_indices")
        wanted = names[: len(operands)]
        if label.startswith(MIX):  # these are many, so the arguments take turns
            wanted = [wanted[zlib.crc32(label.encode()) % len(wanted)]]
        for name in wanted:
            if name == names[0]:
                yield label, operands, options
            elif name != "bias" or "_by_" not in label:
                yield f"to_{name}_{label}", operands, {**options, "wrt": name}
