"""What users call to join the parts: learn, audit, plan, advise and the whole agent."""
