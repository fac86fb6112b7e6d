"""promptfoo's tests as cases. `config` leads the way."""
