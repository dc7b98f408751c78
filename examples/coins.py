"""A crew shares 100 coins by Shapley value, the one way to do it that obeys four axioms."""

import numpy as np

import vecshap

CREW = ["captain", "navigator", "first diver", "second diver", "parrot"]


def wreck(aboard):
    """60 coins lie in a wreck. It takes the captain, the navigator and either diver."""
    captain, navigator, first_diver, second_diver, _ = aboard.T
    return 60.0 * (captain & navigator & (first_diver | second_diver))


def ferry(aboard):
    """The captain earns 20 coins as a ferryman, and 10 more for each diver who rows."""
    captain, _, first_diver, second_diver, _ = aboard.T
    return captain * (20.0 + 10 * first_diver + 10 * second_diver)


def voyage(aboard):
    """The coins that each possible crew brings home. `aboard` is boolean, (crews, members)."""
    return wreck(aboard) + ferry(aboard)


def main():
    from_wreck, from_ferry, shares = (
        vecshap.shapley_values(game, len(CREW)) for game in (wreck, ferry, voyage)
    )
    print(f"{'':14}{'wreck':>8}{'ferry':>8}{'voyage':>8}")
    for name, *coins in zip(CREW, from_wreck, from_ferry, shares, strict=True):
        print(f"{name:14}" + "".join(f"{each:z8.1f}" for each in coins))

    axioms = {
        "Efficiency: the shares add up to the 100 coins": np.isclose(shares.sum(), 100),
        "Symmetry: the divers add the same to any crew, and get the same": np.isclose(*shares[2:4]),
        "Dummy: the parrot adds nothing to any crew, and gets nothing": np.isclose(shares[4], 0),
        "Additivity: sharing the two hauls apart changes no one's share": np.allclose(
            from_wreck + from_ferry, shares
        ),
    }
    print()
    for axiom, holds in axioms.items():
        print(f"{axiom}: {holds}")

    pairs = vecshap.shapley_interactions(voyage, len(CREW))
    print(f"\nThe captain and the navigator need each other: interaction {pairs[0, 1]:+.1f}")
    print(f"At the wreck one diver can stand in for the other: interaction {pairs[2, 3]:+.1f}")


if __name__ == "__main__":
    main()
