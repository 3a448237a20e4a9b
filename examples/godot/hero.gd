# The hero runs and jumps as balance.cfg says, or the file given as --balance=PATH.
extends KinematicBody2D

var balance := ConfigFile.new()
var velocity := Vector2.ZERO


func _ready() -> void:
	var path := "res://balance.cfg"
	for argument in OS.get_cmdline_args():
		if argument.begins_with("--balance="):
			path = argument.trim_prefix("--balance=")
	if balance.load(path) != OK:
		printerr("Cannot read ", path)
		get_tree().quit(1)
	$Body.color = balance.get_value("look", "color")


func _physics_process(delta: float) -> void:
	var direction := Input.get_action_strength("ui_right") - Input.get_action_strength("ui_left")
	velocity.x = direction * balance.get_value("run", "speed")
	velocity.y += balance.get_value("jump", "gravity") * delta
	if is_on_floor() and Input.is_action_pressed("ui_up"):
		velocity.y = -balance.get_value("jump", "speed")
	velocity = move_and_slide(velocity, Vector2.UP)
