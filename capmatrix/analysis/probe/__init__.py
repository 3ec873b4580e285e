"""`probe`: what a ptxas has that the table lacks."""
