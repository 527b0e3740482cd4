"""The tables and forms that change a study or ask something of it."""
