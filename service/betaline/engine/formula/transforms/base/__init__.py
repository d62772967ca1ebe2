"""The interface that every transform has, in groups: its signature, its rules for rows, its values and its learning."""
