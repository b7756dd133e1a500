"""Parts a plant with very many tags into groups, each of which is fitted by itself.

Relations among all tags take time with the cube of their number, and most of them would be chance.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from plantwatch.core.detection.scoring.sparse import Entries, Sparse, entries_of
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

MOST_TAGS = 150  # of a group, besides the context
SAMPLED_ROWS = 2000


def related_groups(z: Floats, context: Marks) -> list[Ints]:
    """The tags of each. Those that move together, given the context, share one. The context is in all."""
    watched = np.flatnonzero(~context)
    if len(watched) <= MOST_TAGS or context.sum() > MOST_TAGS:
        return [np.arange(len(context))]
    from scipy.cluster.hierarchy import linkage, to_tree

    sampled = np.nan_to_num(z[:: len(z) // SAMPLED_ROWS + 1])
    rows, given = sampled[:, watched], sampled[:, context]
    rows -= given @ np.linalg.lstsq(given, rows)[0]
    rows /= np.maximum(np.linalg.norm(rows, axis=0), 1e-9)
    distances = (1 - np.abs(rows.T @ rows)).clip(0)[np.triu_indices(len(watched), 1)]
    branches, groups = [to_tree(linkage(distances, "average"))], [watched[:0]]
    while branches:
        if (branch := branches.pop()).count > MOST_TAGS:
            branches += [branch.left, branch.right]
        elif len(groups[-1]) + branch.count > MOST_TAGS:
            groups.append(watched[branch.pre_order()])
        else:
            groups[-1] = np.append(groups[-1], watched[branch.pre_order()])
    return [np.union1d(group, np.flatnonzero(context)) for group in groups]


def joined(blocks: Sequence[Floats], groups: Sequence[Ints]) -> Floats:
    """The sum of the groups' matrices. Each side of them runs through the tags, once or several times."""
    whole = np.zeros(_shape(blocks, groups))
    for values, rows, columns in _entries(blocks, groups):
        whole[rows, columns] += values
    return whole


def joined_sparsely(blocks: Sequence[Floats], groups: Sequence[Ints]) -> Sparse:
    return Sparse.of_entries(_entries(blocks, groups), _shape(blocks, groups)[1])


def _shape(blocks: Sequence[Floats], groups: Sequence[Ints]) -> list[int]:
    tags = 1 + max(int(group[-1]) for group in groups)
    return [side // len(groups[0]) * tags for side in blocks[0].shape]


def _entries(blocks: Sequence[Floats], groups: Sequence[Ints]) -> Iterator[Entries]:
    """Of each block, with their places in the whole."""
    shape = _shape(blocks, groups)
    for block, group in zip(blocks, groups, strict=True):
        tags = shape[0] * len(group) // len(block)
        down, across = (np.add.outer(np.arange(0, side, tags), group).ravel() for side in shape)
        values, rows, columns = entries_of(block)
        yield values, down[rows], across[columns]
