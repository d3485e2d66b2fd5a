variable "text" {
  description = "The content of steward.yaml."
  type        = string
}

variable "name" {
  description = "The file's name, for errors."
  type        = string
}

variable "folder" {
  description = "The folder of steward.yaml, to which its rules files are relative."
  type        = string
}
