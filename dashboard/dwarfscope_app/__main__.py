"""``python -m dwarfscope_app`` is the ``dwarfscope`` command."""

from dwarfscope_app.cli import main

if __name__ == "__main__":
    main()
