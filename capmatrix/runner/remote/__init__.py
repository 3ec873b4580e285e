"""`--tx`: workers on other machines."""
