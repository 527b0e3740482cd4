"""Models made from printed coefficients, with no answers behind them."""
