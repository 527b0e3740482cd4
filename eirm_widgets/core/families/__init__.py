"""How an item's category probabilities depend on θ."""
