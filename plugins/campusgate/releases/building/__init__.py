"""The parts from which each kind builds its candidate files."""
