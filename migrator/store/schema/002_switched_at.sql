-- When a run became its target's default, so that a spooled birth is given the default of its day.
ALTER TABLE runs ADD COLUMN switched_at DOUBLE PRECISION;
