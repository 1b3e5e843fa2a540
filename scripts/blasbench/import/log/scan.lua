-- Counting the calls in logs, a piece at a time, in memory that grows only with their kinds.
local addresses = require "blasbench.import.log.addresses"
local Classic = require "blasbench.import.log.cublas"
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local lt = require "blasbench.import.log.cublaslt"
local values = require "blasbench.util.values"

local scan = {}

---No line of a log is anywhere near as long. Of a longer one, which is an application's, only the
---end is kept, since a call may follow there.
local PIECE_BYTES, LINE_BYTES = 1 << 20, 1 << 14

---@param path string "-" for the standard input
---@param take fun(line: string)
local function each_line(path, take)
  local opened <close> = path ~= "-" and files.open(path) or nil
  local file, rest = opened or io.stdin, nil
  for piece in file:lines(PIECE_BYTES) do
    if not rest and piece:find "^\x1F\x8B" then
      local message = "%s is compressed; give it as in zcat LOG | blasbench replay -"
      core.usage_error(message:format(path))
    end
    piece = (rest or "") .. (piece:find("\r", 1, true) and piece:gsub("\r", "\n") or piece)
    local at, ending = 1, piece:find("\n", 1, true)
    while ending do
      take(piece:sub(math.max(at, ending - LINE_BYTES), ending - 1))
      at = ending + 1
      ending = piece:find("\n", at, true)
    end
    rest = piece:sub(math.max(at, #piece - LINE_BYTES))
  end
  take(rest or "")
end

local TRACE = "][Trace][cublasLt"

---@param line string which may hold several calls, if one has lost its line's end
---@param at integer? where the first is marked
---@param note bb.Note
local function take_traces(line, at, note)
  while at do
    local name, closed, after = line:match("^(%w*)(%]?)()", at + 9)
    at = line:find(TRACE, after, true)
    if name:find "Matmul$" or name == "cublasLtMatrixTransform" or closed == "" then
      local words = addresses.marked(line:sub(after, at))
      -- What follows the stream is not the call's.
      words = words:sub(1, (select(2, words:find(" stream=", 1, true))) or #words)
      note(name .. words, function()
        return lt.call(name, words)
      end)
    end
  end
end

---@param paths string[]
---@return bb.Call[] in the order in which they first came
---@return integer[] marks for each file, equal if they have the same calls, and 0 if it has none
function scan.calls(paths)
  local calls, place_of, marks = {}, {}, {}
  ---@type bb.Note
  local function note(id, make)
    if not place_of[id] then
      if #calls == values.LIMIT then
        core.usage_error "the logs have more than a million different calls, which is the limit"
      end
      calls[#calls + 1] = make()
      place_of[id] = #calls
    end
    local place = place_of[id]
    calls[place].count, marks[#marks] = calls[place].count + 1, marks[#marks] * 1000003 + place
  end
  for index, path in ipairs(paths) do
    local classic = Classic.new(note)
    marks[index] = 0
    -- An application's output that lacks its line's end may stand before any of these.
    each_line(path, function(line)
      if classic:is_open() and classic:add(line) or line:byte(1) == 105 and line:byte(2) == 33 then
        return
      end
      take_traces(line, line:find(TRACE, 1, true), note)
      local at = line:find("I! cuBLAS", 1, true)
      if at then
        classic:begin(line:sub(at))
      end
    end)
    classic:cut_off()
  end
  return calls, marks
end

return scan
