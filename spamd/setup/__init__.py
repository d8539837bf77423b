"""`spamd setup`: survey the machine, plan the changes as data, and then make them."""
