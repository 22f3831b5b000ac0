"""The rules that turn each guard's numbers into a judgement: a status, the reasons for it, and what to do next."""
