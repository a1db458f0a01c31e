-- Asks `driftline serve` about each message, and adds its verdict as a symbol.
-- If the server is away, the message goes on with DRIFTLINE_FAIL, which weighs nothing.
-- See docs/traffic.md.

if confighelp then
  return
end

local http = require "rspamd_http"
local logger = require "rspamd_logger"
local ucl = require "ucl"

local NAME = "driftline"

local settings = {
  url = "http://127.0.0.1:8080/v1/score",
  token_file = nil,
  benign = "ham", -- the label of good mail; every other class is spam
  timeout = 2, -- seconds
  max_size = 900000, -- bytes; a longer message is cut, so that --forward can pass it on
}
for key, value in pairs(rspamd_config:get_all_opt(NAME) or {}) do
  settings[key] = value
end

local headers = {}
if settings.token_file then
  local file, problem = io.open(settings.token_file)
  if file then
    headers.Authorization = "Bearer " .. file:read("*a"):match("^%s*(.-)%s*$")
    file:close()
  else
    logger.errx(rspamd_config, "cannot read driftline.token_file: %s", problem)
  end
end

local function fail(task, cause)
  logger.warnx(task, "no verdict from %s: %s", settings.url, cause)
  task:insert_result("DRIFTLINE_FAIL", 1.0, cause)
end

-- A rule of the policy has the last word. Returns whether one had.
local function add_ruling(task, answer, is_cut)
  -- The rest of a message that was cut may hold any link.
  if type(answer.rule) ~= "string" or (answer.action == "allow" and is_cut) then
    return false
  end
  task:insert_result("DRIFTLINE_" .. answer.action:upper(), 1.0, answer.rule, answer.id)
  if answer.action == "review" then
    return false
  end
  local symbol = answer.action == "block" and "DRIFTLINE_SPAM" or "DRIFTLINE_HAM"
  task:insert_result(symbol, 1.0, answer.rule, answer.id)
  return true
end

local function add_verdict(task, body, is_cut)
  local parser = ucl.parser()
  local answer = parser:parse_string(body or "") and parser:get_object()
  if type(answer) ~= "table" or type(answer.probabilities) ~= "table" then
    return fail(task, "the answer is no prediction")
  end
  if add_ruling(task, answer, is_cut) then
    return
  end
  if type(answer.prediction) ~= "string" then
    return fail(task, "the model knows fewer than two classes")
  end
  local benign = answer.probabilities[settings.benign]
  if not benign then
    return fail(task, "the model has no class " .. settings.benign .. "; set driftline.benign")
  end
  -- The prediction chooses the symbol, as it obeys the false-positive budget.
  local is_spam = answer.prediction ~= settings.benign
  local symbol = is_spam and "DRIFTLINE_SPAM" or "DRIFTLINE_HAM"
  task:insert_result(symbol, is_spam and 1 - benign or benign, answer.prediction, answer.id)
end

local function check(task)
  local message = task:get_content()
  local is_cut = #message > settings.max_size
  local is_sent = http.request({
    task = task,
    url = settings.url,
    method = "POST",
    headers = headers,
    mime_type = "message/rfc822",
    body = is_cut and message:span(1, settings.max_size) or message,
    timeout = settings.timeout,
    callback = function(problem, status, body)
      if problem or status ~= 200 then
        fail(task, problem and tostring(problem) or "HTTP " .. status)
      else
        add_verdict(task, body, is_cut)
      end
    end,
  })
  if not is_sent then
    fail(task, "the request could not be made")
  end
end

local parent = rspamd_config:register_symbol({
  name = "DRIFTLINE_CHECK",
  type = "callback",
  callback = check,
  group = NAME,
})
for name, symbol in pairs({
  DRIFTLINE_SPAM = { 5, "Driftline takes the message for spam" },
  DRIFTLINE_HAM = { -2, "Driftline takes the message for good mail" },
  DRIFTLINE_BLOCK = { 10, "A rule of Driftline's policy blocks the message" },
  DRIFTLINE_ALLOW = { 0, "A rule of Driftline's policy allows the message" },
  DRIFTLINE_REVIEW = { 0, "A rule of Driftline's policy asks for a review" },
  DRIFTLINE_FAIL = { 0, "Driftline gave no verdict" },
}) do
  rspamd_config:register_symbol({
    name = name,
    type = "virtual",
    parent = parent,
    score = symbol[1],
    description = symbol[2],
    group = NAME,
  })
end
