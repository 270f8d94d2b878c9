/* Floating point through small structures passed by value: a ray tracer, and an escape-time fractal. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { double x, y, z; } Vector;
typedef struct { Vector centre; double radius, shine; } Sphere;

enum { SPHERES = 12 };
static Sphere scene[SPHERES];

static Vector add(Vector a, Vector b) { return (Vector){a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vector scaled(Vector a, double by) { return (Vector){a.x * by, a.y * by, a.z * by}; }
static Vector subtract(Vector a, Vector b) { return add(a, scaled(b, -1)); }
static double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector unit(Vector a) { return scaled(a, 1 / sqrt(dot(a, a))); }

static double distance_to(const Sphere *sphere, Vector from, Vector along) {
    Vector apart = subtract(sphere->centre, from);
    double nearest = dot(apart, along), inside = sphere->radius * sphere->radius - dot(apart, apart) + nearest * nearest;
    return inside < 0 ? -1 : nearest - sqrt(inside);
}

static double trace(Vector from, Vector along, int bounces) {
    const Sphere *hit = NULL;
    double closest = 1e9;
    for (int i = 0; i < SPHERES; i++) {
        double distance = distance_to(&scene[i], from, along);
        if (distance > 1e-6 && distance < closest)
            closest = distance, hit = &scene[i];
    }
    if (!hit || !bounces)
        return fmax(0, along.y);
    Vector point = add(from, scaled(along, closest)), normal = unit(subtract(point, hit->centre));
    Vector reflected = subtract(along, scaled(normal, 2 * dot(along, normal)));
    return fabs(normal.z) * (1 - hit->shine) + hit->shine * trace(point, reflected, bounces - 1);
}

static int escape_time(float x, float y) {
    float real = 0, imaginary = 0;
    int steps = 0;
    while (steps < 100 && real * real + imaginary * imaginary < 4) {
        float next = real * real - imaginary * imaginary + x;
        imaginary = 2 * real * imaginary + y;
        real = next;
        steps++;
    }
    return steps;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    double light = 0;
    long steps = 0;
    for (int i = 0; i < SPHERES; i++)
        scene[i] = (Sphere){{i % 4 * 2.0 - 3, i / 4 * 2.0 - 2, 6 + i % 3}, 0.95, 0.25 * (i % 4)};
    for (int frame = 0; frame < scale * 4; frame++) {
        for (int row = -100; row < 100; row++) {
            for (int column = -150; column < 150; column++) {
                light += trace((Vector){frame * 0.01, 0, 0}, unit((Vector){column, row, 240}), 4);
                steps += escape_time(column / 100.0f - 0.5f, row / 80.0f);
            }
        }
    }
    printf("light %.4f\nsteps %ld\n", light, steps);
    return 0;
}
