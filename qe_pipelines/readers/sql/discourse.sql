-- The current machine translations of public posts and topic titles that were written during one night.
-- Discourse stores times in UTC, and credits machine translations to its system user, whose id is -1.
SELECT
    'post-' || post.id || '-' || translation.locale AS id,
    topic.id AS thread_id,
    :forum_url || '/t/' || topic.id || '/' || post.post_number AS url,
    post.raw AS source,
    translation.raw AS target,
    NULLIF(post.locale, '') AS source_lang,
    translation.locale AS target_lang,
    post.id AS post_id,
    translation.post_version
FROM post_localizations AS translation
JOIN posts AS post ON post.id = translation.post_id
JOIN topics AS topic ON topic.id = post.topic_id
WHERE translation.updated_at >= :night_start AND translation.updated_at < :night_end
    AND translation.localizer_user_id = -1
    AND translation.post_version = post.version
    AND post.post_type <> 4  -- a whisper
    AND post.deleted_at IS NULL AND NOT post.user_deleted
    AND topic.deleted_at IS NULL AND topic.archetype <> 'private_message'
UNION ALL
SELECT
    'topic-' || topic.id || '-' || translation.locale,
    topic.id,
    :forum_url || '/t/' || topic.id || '/1',
    topic.title,
    translation.title,
    NULLIF(topic.locale, ''),
    translation.locale,
    NULL,
    NULL
FROM topic_localizations AS translation
JOIN topics AS topic ON topic.id = translation.topic_id
WHERE translation.updated_at >= :night_start AND translation.updated_at < :night_end
    AND translation.localizer_user_id = -1
    AND topic.deleted_at IS NULL AND topic.archetype <> 'private_message'
    -- A title has no version. An edit to it is a revision of the first post, which lists it in YAML.
    AND NOT EXISTS (
        SELECT 1
        FROM posts AS post
        JOIN post_revisions AS revision ON revision.post_id = post.id
        WHERE post.topic_id = topic.id AND post.post_number = 1
            AND revision.updated_at > translation.updated_at
            AND revision.modifications LIKE '%title:_- %'
    )
ORDER BY id
