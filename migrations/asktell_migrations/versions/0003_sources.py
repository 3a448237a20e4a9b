"""Each trial's source, notes, opponent and reports, and a server's reservation of a session."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# The first number of a trial's tag used to mark those that the optimizer did not ask for.
_MARKS = {"queue": -1, "rerun": -2}


def upgrade() -> None:
    op.add_column(
        "sessions", sa.Column("reserved_until", sa.Double, nullable=False, server_default="0")
    )
    op.add_column("sessions", sa.Column("waiting", sa.Text, nullable=False, server_default="[]"))
    op.add_column("trials", sa.Column("notes", sa.Text))
    op.add_column("vectors", sa.Column("opponent", sa.LargeBinary))
    _name_sources()
    _add_early_stopping()


def _add_early_stopping() -> None:
    for name, kind in (("stopped", sa.BigInteger()), ("saved", sa.Double())):
        op.add_column("sessions", sa.Column(name, kind, nullable=False, server_default="0"))
    op.add_column("trials", sa.Column("stopped_at", sa.Double))
    op.add_column("trials", sa.Column("saved", sa.Double))
    session = sa.ForeignKey("sessions.id", ondelete="CASCADE")
    op.create_table(
        "curves",
        sa.Column("session_id", sa.BigInteger, session, primary_key=True, autoincrement=False),
        sa.Column("trial_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("reports", sa.LargeBinary, nullable=False),
        sa.Column("stop", sa.Text),
    )


def _name_sources() -> None:
    op.add_column(
        "trials", sa.Column("source", sa.Text, nullable=False, server_default="optimizer")
    )
    op.execute("UPDATE trials SET source = 'user' WHERE seed IS NULL")
    marked = sa.text(
        "UPDATE trials SET source = :source WHERE (session_id, id) IN "
        "(SELECT session_id, trial_id FROM vectors WHERE substr(tag, 1, 8) = :mark)"
    )
    for source, mark in _MARKS.items():
        op.execute(marked.bindparams(source=source, mark=mark.to_bytes(8, "little", signed=True)))
