-- Runs a program with a preloaded library, which gives its GEMMs the winners of a tuning. The
-- library's source is in bindings/preload/.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local options = require "blasbench.run.options"
local program = require "blasbench.util.program"
local session = require "blasbench.run.session"
local tuning = require "blasbench.import.tuning"

---The GEMM calls of a program and of its children. A call in a CUDA graph counts once.
---@class bb.AppliedCounts
---@field seen integer
---@field changed integer
---@field without_workspace integer They have a winner, but not the workspace that it needs.
---@field winners integer The number of winners in the tuning.

local apply = {}

---The layout of the file of counts, as in bindings/preload/counts.h.
local COUNTS_FORMAT = "i8i8i8i8"

---Returns the path of the library. It is kept in the cache, where a child that outlives this
---process still finds it.
---@param folder string A new folder in the cache.
---@return string
local function unpack_library(folder)
  local bytes = core.sources.preload
  local path = ("%s/apply-%016x.so"):format(folder:match "^(.*)/", core.hash(bytes, 0))
  if core.file_size(path) ~= #bytes then
    files.write(folder .. "/library", bytes)
    files.check_write(path, os.rename(folder .. "/library", path))
  end
  return path
end

---@param path string
---@return bb.Tuning
local function read_tuning(path)
  local tuned = tuning.read(path)
  if not (core.file_size(path) and core.real_path(path)) then
    core.usage_error(path .. " must be a regular file, since each process of the program reads it")
  elseif not (tuned.header.card and tuned.header.library_version) then
    core.usage_error(path .. " does not say which GPU and which version of cuBLAS it is for")
  elseif not tuned.winners[1] then
    session.notice(path .. " has no winner, so no call will be changed")
  end
  return tuned
end

---Runs a command, which is a list of words, with the winners of a tuning. Returns its exit status,
---and the counts `seen`, `changed`, `without_workspace` and `winners`.
---@param path string A record of `blasbench tune`.
---@param command string[]
---@return integer status The command's exit status, as a shell reports it.
---@return bb.AppliedCounts
function apply.run(path, command)
  options.check_common()
  if type(path) ~= "string" or not program.is_command(command) then
    core.usage_error "apply takes the path of a tuning, and a command as a list of strings"
  end
  local tuned = read_tuning(path)
  if not core.sources.preload then
    core.runtime_error "apply needs a build with the CUDA Toolkit; install that, and run make again"
  end
  local cache = files.cache_folder()
  if core.real_path(cache):find "[ :$]" then
    local message = "LD_PRELOAD cannot name a file in %s; set XDG_CACHE_HOME to a folder whose "
      .. "path has no space, colon or dollar sign"
    core.runtime_error(message:format(cache))
  end
  local folder = files.check_write(cache, core.make_folder(cache .. "/apply."))
  local counts_path = folder .. "/counts"
  local _ <close> = setmetatable({}, {
    __close = function()
      os.remove(counts_path)
      os.remove(folder)
    end,
  })
  files.write(counts_path, COUNTS_FORMAT:pack(0, 0, 0, 0))
  -- The program's own preloads stay first. A sanitizer's library requires that.
  local preloads = { unpack_library(folder) }
  if os.getenv "LD_PRELOAD" then
    table.insert(preloads, 1, os.getenv "LD_PRELOAD")
  end
  local status = program.run(command, {
    LD_PRELOAD = table.concat(preloads, " "),
    BLASBENCH_TUNING = assert(core.real_path(path)),
    BLASBENCH_COUNTS = counts_path,
  })
  local seen, changed, without_workspace = COUNTS_FORMAT:unpack(files.read(counts_path))
  return status, {
    seen = seen, changed = changed, without_workspace = without_workspace, winners = #tuned.winners,
  }
end

return apply
