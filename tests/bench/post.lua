-- wrk -s post.lua URL -- BODY_FILE TYPE [PAUSE_MS]
-- Posts a file, asks for an answer of the same type, and ends with a line of JSON.

function init(arguments)
    local file = assert(io.open(arguments[1], "rb"))
    wrk.method, wrk.body = "POST", file:read("*a")
    wrk.headers["Content-Type"], wrk.headers["Accept"] = arguments[2], arguments[2]
    file:close()
    local pause = tonumber(arguments[3])
    if pause then
        -- At random, so that the connections do not march in step.
        delay = function() return math.random(0, 2 * pause) end
    end
end

function done(summary)
    local errors = summary.errors
    print(string.format('{"seconds": %f, "answers": %d, "refused": %d, "lost": %d}',
        summary.duration / 1e6, summary.requests, errors.status,
        errors.connect + errors.read + errors.write + errors.timeout))
end
