"""The model that learns from each answer: a CRF on the rules' labels and a frozen encoder's vectors."""
