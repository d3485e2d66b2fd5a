# steward.yaml against steward.schema.json, which the library writes from its own model.

locals {
  schema  = jsondecode(file("${path.module}/../../../steward.schema.json"))
  grammar = { definitions = { for name, each in local.schema["$defs"] : name => jsonencode(each) }, formats = local.formats }

  # As in the library, space around a text is dropped, and 2_000 is a number.
  trimmed = replace(jsonencode(var.steward), "/\"(\\s|\\\\n)+|(\\s|\\\\n)+\"/", "\"")
  json    = join("\"", [for part in split("\"", local.trimmed) : can(regex("^[0-9][0-9_]*$", part)) ? replace(part, "_", "") : part])

  # yamldecode lets the last of two equal keys win. Numbered, both survive, and there are more keys.
  numbered = join(": ", [
    for index, piece in split(": ", replace(var.text, "/:(\\r?\\n|$)/", ": $1")) : replace(piece, "/(\\w)(['\"]?)$/", "$${1}~${index}$2")
  ])
  repeats_a_key = !strcontains(var.text, "<<") && try(
    length(split("\":", jsonencode(yamldecode(local.numbered)))) > length(split("\":", jsonencode(var.steward))),
    false,
  )

  against_schema = compact(concat(
    [local.repeats_a_key ? "A key appears twice. `bq-steward doctor` names its line." : ""],
    module.level_0.problems, module.level_1.problems, module.level_2.problems, module.level_3.problems, module.level_4.problems,
    module.level_5.problems,
    [for node in module.level_5.children : "${node.path} lies deeper than the module can check."],
  ))
}

# Terraform has no recursion, so each depth of the file has its own call.
module "level_0" {
  source  = "./level"
  grammar = local.grammar
  nodes   = [{ path = "", value = local.json, schema = jsonencode(local.schema) }]
}

module "level_1" {
  source  = "./level"
  grammar = local.grammar
  nodes   = module.level_0.children
}

module "level_2" {
  source  = "./level"
  grammar = local.grammar
  nodes   = module.level_1.children
}

module "level_3" {
  source  = "./level"
  grammar = local.grammar
  nodes   = module.level_2.children
}

module "level_4" {
  source  = "./level"
  grammar = local.grammar
  nodes   = module.level_3.children
}

module "level_5" {
  source  = "./level"
  grammar = local.grammar
  nodes   = module.level_4.children
}
