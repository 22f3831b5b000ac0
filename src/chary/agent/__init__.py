"""What joins the guards."""
