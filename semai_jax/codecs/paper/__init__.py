"""The SemAI-DNA paper's systems: SemAI, DJSCC and VAEU-QC."""
