"""The recipe of Lueber & Burgasser (2025), as it was published."""
