FROM docker.io/library/python:3.12-slim
RUN pip install --no-cache-dir celery==5.6.3
WORKDIR /app
COPY shop.py .
USER 65532
