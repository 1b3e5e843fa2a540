-- Runs nvcc, and keeps what it builds in a cache. An entry of the cache is a folder, named by a
-- hash of the source, the options, the compiler, and every header that the source included.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local values = require "blasbench.util.values"

---@class bb.NvccJob
---@field text string The source.
---@field source bb.SourceFile It gives the name for messages, the folders and the options.
---@field defines string[] Each is NAME=VALUE.
---@field arch string
---@field kind string Tells apart the outputs that are built from one source.
---@field build fun(run: bb.NvccRun, folder: string): boolean Builds the outputs in that folder.

---Runs nvcc on a file in the folder, or else on the source. Returns whether it has succeeded.
---@alias bb.NvccRun fun(options: string[], input?: string): boolean

local nvcc = {}

---These variables change what nvcc builds.
local VARIABLES = { "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH" }

---Returns the path of nvcc, or nil if there is none.
---@return string?
function nvcc.find()
  local chosen = os.getenv "BLASBENCH_NVCC"
  if chosen then
    return chosen ~= "none" and chosen or nil
  end
  local folders = ("%s/bin:%s:/usr/local/cuda/bin"):format(
    os.getenv "CUDA_HOME" or "/usr/local/cuda",
    os.getenv "PATH" or ""
  )
  for folder in folders:gmatch "[^:]+" do
    if core.file_size(folder .. "/nvcc") then
      return folder .. "/nvcc"
    end
  end
  return nil
end

---Runs a program to its end, and returns its exit status and all that it has printed.
---@param words string[]
---@param variables? table<string, string> They replace those of this process.
---@return integer
---@return string
local function run_program(words, variables)
  local environment = values.assignments(values.merge(core.environment(), variables))
  local argv = table.move(words, 1, #words, 5, { "sh", "-c", 'exec "$@" 2>&1', "sh" })
  local process <close>, pieces = core.spawn(argv, environment, true), {}
  while true do
    local status = process:status()
    for bytes in process.read, process do
      table.insert(pieces, bytes)
    end
    if status then
      return status, table.concat(pieces)
    end
    core.sleep(0.005)
  end
end

---@param path string
---@return string? content Nil if the file cannot be read.
local function read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read "a"
end

---Returns the headers in a rule for make.
---@param rule string
---@return string[]
local function headers_in(rule)
  local headers = {}
  local prerequisites = rule:gsub("^.-:%s", "", 1):gsub("\\\n", " "):gsub("\\ ", "\0")
  for word in prerequisites:gmatch "%S+" do
    table.insert(headers, (word:gsub("%z", " ")))
  end
  -- The first one is the source itself.
  return table.move(headers, 2, #headers, 1, {})
end

---@param prefix string The cache's folder, and the hash of all but the headers.
---@param rule string
---@return string
local function entry_path(prefix, rule)
  local hash = 0
  for _, header in ipairs(headers_in(rule)) do
    hash = core.hash(read(header) or "", hash)
  end
  return ("%s-%016x"):format(prefix, hash)
end

---nvcc passes its options through a shell. So the user's defines go into the source, and the
---folders of headers into the environment.
---@param job bb.NvccJob
---@return string text
---@return string include_path
local function inputs_of(job)
  local lines, folders = {}, {}
  for _, define in ipairs(job.defines) do
    table.insert(lines, "#define " .. define:gsub("=", " ", 1))
  end
  table.insert(lines, ('#line 1 "%s"'):format(job.source.file:gsub('[\\"]', "\\%0")))
  table.insert(lines, job.text)
  for _, folder in ipairs(job.source.include) do
    folders[#folders + 1] = core.real_path(folder)
  end
  folders[#folders + 1] = os.getenv "CPATH"
  return table.concat(lines, "\n") .. "\n", table.concat(folders, ":")
end

---Returns the cache's folder with a job's outputs, and builds them if it has none.
---@param program string The path of nvcc.
---@param job bb.NvccJob
---@return string? folder Nil if the source has errors.
---@return string log
function nvcc.build(program, job)
  local text, include_path = inputs_of(job)
  local key = { job.kind, job.arch, text, include_path, table.concat(job.source.options, "\0") }
  for _, name in ipairs(VARIABLES) do
    table.insert(key, os.getenv(name) or "")
  end
  table.insert(key, ("%s %s"):format(core.real_path(program), core.file_size(program)))
  local prefix = ("%s/%016x"):format(files.cache_folder(), core.hash(table.concat(key, "\0"), 0))
  local earlier_rule = read(prefix .. ".d")
  local entry = earlier_rule and entry_path(prefix, earlier_rule)
  local earlier_log = entry and read(entry .. "/log")
  if earlier_log then
    return entry, earlier_log
  end

  -- The outputs are built under another name, so that no process can find half of them.
  local folder, logs = files.check_write(prefix, core.make_folder(prefix .. ".")), {}
  local _ <close> = setmetatable({}, {
    __close = function()
      for name in (core.list_folder(folder) or ""):gmatch "[^/]+" do
        os.remove(folder .. "/" .. name)
      end
      os.remove(folder)
    end,
  })
  files.write(folder .. "/source.cu", text)
  ---@type bb.NvccRun
  local function run(options, input)
    local target = ("-gencode=arch=%s,code=%s"):format(job.arch:gsub("^sm", "compute"), job.arch)
    local words = { program, target, folder .. "/" .. (input or "source.cu") }
    local rule_options = input and {} or { "-MD", "-MF", folder .. "/rule.d" }
    for _, list in ipairs { rule_options, options, job.source.options } do
      table.move(list, 1, #list, #words + 1, words)
    end
    local status, output = run_program(words, { CPATH = include_path })
    table.insert(logs, output)
    return status == 0
  end
  local is_built = job.build(run, folder)
  local log = table.concat(logs)
  if not is_built then
    return nil, log
  end
  files.write(folder .. "/log", log)
  entry = entry_path(prefix, read(folder .. "/rule.d") or "")
  files.check_write(prefix, os.rename(folder .. "/rule.d", prefix .. ".d"))
  os.rename(folder, entry) -- This fails if another process has just built the same entry.
  return entry, log
end

return nvcc
