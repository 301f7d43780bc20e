-- Fills today's tables from those of version 1, which have been renamed to old_*.
INSERT INTO settings SELECT name, value FROM old_settings;
INSERT INTO settings VALUES
    ('id_parameter', 'null'),
    -- Version 1 asked about anything in these words.
    ('wording', '{
        "liked": "Seen and liked",
        "disliked": "Seen and disliked",
        "wanted": "Not seen but want to see",
        "unwanted": "Not seen and don''t want to see",
        "liked_share": "liked among seen",
        "wanted_share": "wanted among unseen"
    }');

INSERT INTO participants (participant, token_hash, arm, seed, joined_at, code)
SELECT participant, token_hash, arm, seed, joined_at,
    upper(substr(token_hash, 1, 4) || '-' || substr(token_hash, 5, 4) || '-' || substr(token_hash, 9, 4))
FROM old_participants;

-- A round was complete as soon as it had all its answers.
INSERT INTO shown
SELECT participant, round, position, item, title, shown_at, answer, answered_at,
    CASE WHEN count(answer) OVER slate = count(*) OVER slate THEN max(answered_at) OVER slate END
FROM old_shown WINDOW slate AS (PARTITION BY participant, round);

-- Someone deleted by hand may have left answers under a higher number than anyone's.
DELETE FROM sqlite_sequence WHERE name = 'participants';
INSERT INTO sqlite_sequence
SELECT 'participants', coalesce(max(participant), 0)
FROM (SELECT participant FROM participants UNION SELECT participant FROM shown);
