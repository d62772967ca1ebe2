"""A dataset's part may be several files, and a model's kept rows may have been cut down to what it used.

No table changes. The release of revision 0002 would misread such files, so it must not start.
"""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Recording the revision is all that it takes."""
