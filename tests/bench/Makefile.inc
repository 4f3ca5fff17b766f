EXTRA_DIST += tests/bench/nginx.conf tests/bench/post.lua tests/bench/serving.py
EXTRA_DIST += tests/bench/protocols.py tests/bench/pictures.py
EXTRA_DIST += tests/bench/growth.py
EXTRA_DIST += tests/bench/race.py tests/bench/decoder.py
