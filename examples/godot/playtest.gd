# Presses the keys for one running jump, prints what it measured as JSON, and quits.
extends Node

onready var hero: KinematicBody2D = $Level/Hero
var takeoff = null
var height := 0.0
var airtime := 0.0


func _physics_process(delta: float) -> void:
	if takeoff == null:
		if hero.is_on_floor():
			takeoff = hero.position
			Input.action_press("ui_right")
			Input.action_press("ui_up")
		return
	airtime += delta
	height = max(height, takeoff.y - hero.position.y)
	if hero.is_on_floor() or airtime > 10:
		var distance: float = hero.position.x - takeoff.x
		print(to_json({"height": height, "airtime": airtime, "distance": distance}))
		get_tree().quit()
