"""The PEP paper's evolutionary baselines, which seek low loss and ignore size."""

from dataclasses import dataclass
from math import inf

import numpy as np

from skprune._base.checks import check_count
from skprune._base.typing import Array
from skprune.search._evolution import Breeding, Evolution, draw_mutations, published_iterations
from skprune.search.base import Problem, Proposals, Search


@dataclass(frozen=True)
class SEP(Search):
    """Keep one subset, and replace it by its mutant whenever the loss does not rise.

    From Qian, Yu and Zhou (AAAI 2015). The front is that one subset.

    Parameters
    ----------
    iterations : int, optional
        The default is n^2 ln n for n members, cut short after a few seconds' worth of work.
    max_members : int, optional
        Larger subsets are never accepted.
    """

    iterations: int | None = None
    max_members: int | None = None
    name = "sep"
    needs = "scorer"

    def __post_init__(self) -> None:
        check_count("iterations", self.iterations)
        check_count("max_members", self.max_members)

    def run(self, problem: Problem) -> Proposals:
        n = problem.n_members
        evolution = Evolution(problem, np.zeros(n))
        evolution.offer(_random_subsets(problem, 1, self.max_members)[0])
        most_effort = inf if self.iterations else problem.effort
        breeding = Breeding(size_limit=0 if self.max_members is None else self.max_members + 1)
        evolution.run(breeding, self.iterations or published_iterations(n), most_effort)
        return evolution.proposals()


@dataclass(frozen=True)
class EA(Search):
    """A population of n subsets, for n members, each of which makes one mutant a generation.

    The n with the lowest loss survive, mutants first on ties, and the front is the best one. The
    paper (Qian, Yu and Zhou, AAAI 2015) gives only the population's size; the rest is our design.

    Parameters
    ----------
    evaluations : int, optional
        The paper's n^3 ln n generations are 4.6e8 evaluations at 100 members. The default is
        n^2 ln n evaluations, cut short after a few seconds' worth of work.
    max_members : int, optional
        Larger subsets are never accepted.
    """

    evaluations: int | None = None
    max_members: int | None = None
    name = "ea"
    needs = "scorer"

    def __post_init__(self) -> None:
        check_count("evaluations", self.evaluations)
        check_count("max_members", self.max_members)

    def run(self, problem: Problem) -> Proposals:
        n, scorer = problem.n_members, problem.scorer
        affordable = problem.effort / scorer.score_effort(n / 2)
        budget = self.evaluations or min(published_iterations(n), affordable)
        population = _random_subsets(problem, n, self.max_members)
        losses, spent = scorer.score(population), n
        while spent + n <= budget and not problem.clock.expired():
            mutants, mutant_losses = population.copy(), losses.copy()
            rows, members = draw_mutations(problem.rng, n, n)
            mutants[rows, members] ^= 1
            changed = np.flatnonzero(np.bincount(rows))
            mutant_losses[changed] = scorer.score(mutants[changed])
            mutant_losses[mutants.sum(axis=1) > (self.max_members or n)] = inf
            losses = np.concatenate([mutant_losses, losses])
            survivors = np.argsort(losses, kind="stable")[:n]
            population, losses = np.concatenate([mutants, population])[survivors], losses[survivors]
            spent += n
            problem.clock.report(spent / budget)
        return Proposals(population[[losses.argmin()]], details={"evaluations": spent})


def _random_subsets(problem: Problem, count: int, most: int | None) -> Array:
    """Uniformly random subsets, none of them empty, cut down at random to `most` members."""
    masks = np.zeros((count, problem.n_members), np.uint8)
    while (empty := ~masks.any(axis=1)).any():
        masks[empty] = problem.rng.integers(2, size=masks[empty].shape, dtype=np.uint8)
    for mask in masks if most else ():
        mask[problem.rng.permutation(np.flatnonzero(mask))[most:]] = 0
    return masks
