-- The difference between two lists of lines, by Myers's algorithm.
local diff = {}

---Memory grows with the square of the edits. Beyond this many, the two have nothing in common.
local MAX_EDITS = 1500
local CONTEXT = 2

---For each number of edits, how far each diagonal has got in `a`.
---@param a string[]
---@param b string[]
---@return table<integer, integer>[]?
local function search(a, b)
  local reach = { [-1] = { 0 } }
  for edits = 0, MAX_EDITS do
    local before, now = reach[edits - 1], {}
    reach[edits] = now
    for diagonal = -edits, edits, 2 do
      local x = math.max(before[diagonal + 1] or -1, (before[diagonal - 1] or -2) + 1)
      while a[x + 1] and a[x + 1] == b[x - diagonal + 1] do
        x = x + 1
      end
      now[diagonal] = x
      if x == #a and x - diagonal == #b then
        return reach
      end
    end
  end
  return nil
end

---@param a string[]
---@param b string[]
---@return table<integer, integer> for each line of `a` that stays, its place in `b`
local function matches(a, b)
  local reach, place, diagonal = search(a, b), {}, #a - #b
  for edits = reach and #reach or -1, 0, -1 do
    ---@cast reach -?
    local before = reach[edits - 1]
    local added, removed = before[diagonal + 1] or -1, (before[diagonal - 1] or -2) + 1
    for x = math.max(added, removed) + 1, reach[edits][diagonal] do
      place[x] = x - diagonal
    end
    diagonal = added >= removed and diagonal + 1 or diagonal - 1
  end
  return place
end

---@param lines string[]
---@param change fun(line: string): string
---@return string[]
local function mapped(lines, change)
  local changed = {}
  for index, line in ipairs(lines) do
    changed[index] = change(line)
  end
  return changed
end

---The lines that differ, after "-" and "+", with a few around them; "" if there are none.
---@param old string[]
---@param new string[]
---@param essence fun(line: string): string what counts of a line
---@return string
function diff.lines(old, new, essence)
  local place, all, y = matches(mapped(old, essence), mapped(new, essence)), {}, 1
  place[#old + 1] = #new + 1
  for x = 1, #old + 1 do
    while y < (place[x] or 0) do
      all[#all + 1], y = "+ " .. new[y], y + 1
    end
    all[#all + 1] = old[x] and (place[x] and "  " or "- ") .. old[x]
    y = place[x] and y + 1 or y
  end
  local shown, last = {}, 0
  for index, line in ipairs(all) do
    if not line:find "^ " then
      local first = math.max(last + 1, index - CONTEXT)
      shown[#shown + 1] = first > last + 1 and "  ..." or nil
      last = math.min(index + CONTEXT, #all)
      table.move(all, first, last, #shown + 1, shown)
    end
  end
  return table.concat(shown, "\n")
end

return diff
