-- Triggers on the hook's tables. This whole file is run again after each upgrade, as soon as the tables can be locked.
-- If an honest hook could have written a wrong row, they correct it, since a refusal would leave its turn in the spool.
-- An app's role is one that may not delete turns. Each function fixes its search path, which that role could change.

-- A new session gets a default that its target has had, or what one of its ramps gives, and no text of the app's own.
CREATE OR REPLACE FUNCTION migrator_guard_pin() RETURNS trigger LANGUAGE plpgsql SET search_path = @schema@, pg_temp AS $$
DECLARE
    ramp_status TEXT;
BEGIN
    IF NOT EXISTS (
        WITH RECURSIVE in_force (digest, run_id) AS (
            SELECT digest, run_id FROM defaults WHERE target = NEW.target
            UNION
            SELECT prior_default_digest, prior_default_run_id FROM runs JOIN in_force ON runs.id = in_force.run_id
        )
        SELECT 1 FROM in_force WHERE digest = NEW.digest AND run_id IS NOT DISTINCT FROM NEW.run_id
    ) THEN
        IF has_table_privilege('ramps'::regclass, 'SELECT') THEN
            -- A new digest is the last item of a change.
            SELECT status INTO ramp_status FROM ramps JOIN runs ON runs.id = ramps.run_id
            WHERE ramps.target = NEW.target AND ramps.run_id = NEW.run_id
            AND strpos(changes, to_json(NEW.digest)::TEXT || ']') > 0;
        END IF;
        IF ramp_status IN ('rolled_back', 'rollback_incomplete') THEN
            -- The default may be wrong for this session, so the hook has to choose again.
            RAISE serialization_failure USING MESSAGE = 'a ramp was rolled back while a session was being pinned to it';
        ELSIF ramp_status IS NULL THEN
            SELECT digest, run_id INTO NEW.digest, NEW.run_id FROM defaults WHERE target = NEW.target;
            IF NOT FOUND THEN
                RETURN NULL;
            END IF;
        END IF;
    END IF;
    NEW.handover := '';
    NEW.epoch := 1;
    NEW.pinned_at := extract(epoch FROM clock_timestamp());
    RETURN NEW;
END $$;
DROP TRIGGER IF EXISTS guard_pin ON pins;
CREATE TRIGGER guard_pin BEFORE INSERT ON pins FOR EACH ROW
    WHEN (NOT has_table_privilege('turns'::regclass, 'DELETE')) EXECUTE FUNCTION migrator_guard_pin();

-- A rollback may go on without the hooks' lock. A new session pinned to the run meanwhile must not commit after it.
-- This trigger refuses the row, whatever the role. The hook treats that as a temporary fault, and reads the pin again.
CREATE OR REPLACE FUNCTION migrator_refuse_stale_pin() RETURNS trigger LANGUAGE plpgsql SET search_path = @schema@, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT 1 FROM runs WHERE id = NEW.run_id AND status = 'rolled_back') THEN
        RAISE serialization_failure USING MESSAGE = 'the default was rolled back while a session was being pinned to it';
    END IF;
    RETURN NULL;
END $$;
DROP TRIGGER IF EXISTS refuse_stale_pin ON pins;
CREATE CONSTRAINT TRIGGER refuse_stale_pin AFTER INSERT ON pins INITIALLY DEFERRED FOR EACH ROW
    WHEN (NEW.run_id IS NOT NULL) EXECUTE FUNCTION migrator_refuse_stale_pin();

-- Messages belong to a turn of their own session, and never go before its imported history.
CREATE OR REPLACE FUNCTION migrator_guard_chunk() RETURNS trigger LANGUAGE plpgsql SET search_path = @schema@, pg_temp AS $$
BEGIN
    IF NEW.record <> '{}' OR NOT EXISTS (
        SELECT 1 FROM turns WHERE id = NEW.turn_id AND target = NEW.target AND session_id = NEW.session_id
    ) OR NOT EXISTS (
        SELECT 1 FROM transcripts WHERE target = NEW.target AND session_id = NEW.session_id
        AND NEW.revision BETWEEN 1 AND revision
    ) THEN
        RAISE insufficient_privilege USING MESSAGE = 'an app adds messages only as a turn of their session';
    END IF;
    NEW.at := greatest(NEW.at, (
        SELECT max(at) FROM chunks WHERE target = NEW.target AND session_id = NEW.session_id AND turn_id IS NULL
    ));
    RETURN NEW;
END $$;
DROP TRIGGER IF EXISTS guard_chunk ON chunks;
CREATE TRIGGER guard_chunk BEFORE INSERT ON chunks FOR EACH ROW
    WHEN (NOT has_table_privilege('turns'::regclass, 'DELETE')) EXECUTE FUNCTION migrator_guard_chunk();

-- An app cannot change a turn that has ended, or lower a transcript's counts.
CREATE OR REPLACE FUNCTION migrator_refuse() RETURNS trigger LANGUAGE plpgsql SET search_path = @schema@, pg_temp AS $$
BEGIN
    RAISE insufficient_privilege USING MESSAGE = TG_ARGV[0];
END $$;
DROP TRIGGER IF EXISTS guard_turn ON turns;
CREATE TRIGGER guard_turn BEFORE UPDATE ON turns FOR EACH ROW
    WHEN (OLD.ended_at IS NOT NULL AND NOT has_table_privilege('turns'::regclass, 'DELETE'))
    EXECUTE FUNCTION migrator_refuse('an app cannot change a turn that has ended');
DROP TRIGGER IF EXISTS guard_transcript ON transcripts;
CREATE TRIGGER guard_transcript BEFORE UPDATE ON transcripts FOR EACH ROW
    WHEN ((NEW.revision < OLD.revision OR NEW.turns < OLD.turns OR NEW.active_at < OLD.active_at)
          AND NOT has_table_privilege('turns'::regclass, 'DELETE'))
    EXECUTE FUNCTION migrator_refuse('an app cannot turn a transcript back');

-- The first released hook writes times by its app's clock, whatever its role. If that clock is behind, a lease would be
-- over before it began, and its session could move in mid-turn. If it is ahead, messages would sort after later ones.
CREATE OR REPLACE FUNCTION migrator_correct_clock() RETURNS trigger LANGUAGE plpgsql SET search_path = @schema@, pg_temp AS $$
DECLARE
    store_time DOUBLE PRECISION := extract(epoch FROM clock_timestamp());
BEGIN
    IF TG_TABLE_NAME = 'turns' THEN
        NEW.started_at := least(NEW.started_at, store_time);
        NEW.lease_until := greatest(NEW.lease_until, store_time + 15);
    ELSIF TG_TABLE_NAME = 'transcripts' THEN
        NEW.active_at := least(NEW.active_at, store_time);
    ELSE
        NEW.at := least(NEW.at, store_time);
    END IF;
    RETURN NEW;
END $$;
DROP TRIGGER IF EXISTS correct_clock ON turns;
CREATE TRIGGER correct_clock BEFORE INSERT ON turns FOR EACH ROW
    WHEN (current_setting('migrator.clock', true) IS DISTINCT FROM 'store') EXECUTE FUNCTION migrator_correct_clock();
DROP TRIGGER IF EXISTS correct_clock ON transcripts;
CREATE TRIGGER correct_clock BEFORE INSERT ON transcripts FOR EACH ROW
    WHEN (current_setting('migrator.clock', true) IS DISTINCT FROM 'store') EXECUTE FUNCTION migrator_correct_clock();
DROP TRIGGER IF EXISTS correct_clock ON chunks;
CREATE TRIGGER correct_clock BEFORE INSERT ON chunks FOR EACH ROW
    WHEN (current_setting('migrator.clock', true) IS DISTINCT FROM 'store') EXECUTE FUNCTION migrator_correct_clock();
