kind, source_key, destination_key, shape, ignored, principal, project, how, untraced, is_result, edition
