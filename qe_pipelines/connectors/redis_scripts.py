"""The Lua scripts of the Redis consumer. Each needs several commands to be one atomic step.

All take the stream as their key, and the group, the consumer, a message limit and a byte limit as their
first arguments. An entry is `{id, {field, value, ...}}`.
"""

_PRELUDE = """
local stream, group, consumer = KEYS[1], ARGV[1], ARGV[2]
local max_count, remaining_bytes, entries = tonumber(ARGV[3]), tonumber(ARGV[4]), {}

local function to_map(pairs_list)
  local map = {}
  for index = 1, #pairs_list, 2 do map[pairs_list[index]] = pairs_list[index + 1] end
  return map
end

local function is_full() return #entries >= max_count or remaining_bytes <= 0 end

local function add_entry(entry)
  entries[#entries + 1] = entry
  for index = 2, #entry[2], 2 do remaining_bytes = remaining_bytes - #entry[2][index] end
end

-- XCLAIM would silently drop a deleted entry, so that stays pending until its loss is acknowledged.
local function claim_entries(owner, start)
  for _, pending in ipairs(redis.call('XPENDING', stream, group, start, '+', max_count, owner)) do
    if is_full() then return end
    local id = pending[1]
    local entry = redis.call('XRANGE', stream, id, id)[1]
    if entry then redis.call('XCLAIM', stream, group, consumer, 0, id, 'JUSTID') end
    add_entry(entry or {id, {}})
  end
end
"""

# Returns {entries, number of messages removed before delivery, last delivered id}.
# Redis' own `entries-read` is unreliable after XDEL or XTRIM. This script keeps it equal to the messages that
# were delivered or reported as lost, so each loss is reported once in the group, also across restarts.
READ_NEW = f"""{_PRELUDE}
local info, last_id, read_count = to_map(redis.call('XINFO', 'STREAM', stream))
for _, fields in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
  local state = to_map(fields)
  if state.name == group then last_id, read_count = state['last-delivered-id'], state['entries-read'] end
end
if not last_id then return redis.error_reply('NOGROUP The consumer group does not exist') end
local stored_count, lost_count = read_count, 0
if not read_count and last_id == '0-0' then read_count = 0 end

local function advance_to(count)
  if read_count then lost_count = lost_count + math.max(count - read_count, 0) end
  read_count = count
end

if #redis.call('XRANGE', stream, '-', last_id, 'COUNT', 1) == 0 then
  advance_to(info['entries-added'] - info.length)
end
while not is_full() do
  local reply = redis.call('XREADGROUP', 'GROUP', group, consumer, 'COUNT', 1, 'STREAMS', stream, '>')
  if not reply then
    advance_to(info['entries-added'])
    break
  end
  add_entry(reply[1][2][1])
  last_id, read_count = entries[#entries][1], read_count and read_count + 1
end
if read_count and read_count ~= stored_count then
  redis.call('XGROUP', 'SETID', stream, group, last_id, 'ENTRIESREAD', string.format('%d', read_count))
end
return {{entries, lost_count, last_id}}
"""

# Further arguments: a consumer and a start id. Moves that consumer's pending entries, and returns them.
CLAIM_FROM = f"""{_PRELUDE}
claim_entries(ARGV[5], ARGV[6])
return entries
"""

# Further arguments: a timeout in milliseconds, and the consumer that holds released entries.
# Moves and returns the entries of timed-out consumers, and removes such consumers once they have none.
CLAIM_ABANDONED = f"""{_PRELUDE}
for _, fields in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
  local other = to_map(fields)
  if other.name ~= consumer and (other.idle > tonumber(ARGV[5]) or other.name == ARGV[6]) then
    if other.pending == 0 then
      redis.call('XGROUP', 'DELCONSUMER', stream, group, other.name)
    else
      claim_entries(other.name, '-')
    end
  end
end
return entries
"""
